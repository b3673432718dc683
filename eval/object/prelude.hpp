// What nearly every built-in type and module needs. It is precompiled.
#pragma once

#include <cstring>
#include <initializer_list>

#include "eval/object/binding/binding.hpp"
#include "eval/object/bytes/bytes.hpp"
#include "eval/object/classes/module.hpp"
#include "eval/object/core/running_program.hpp"
#include "eval/object/exceptions/exceptions.hpp"
#include "eval/object/sequences/list.hpp"
#include "eval/object/sequences/slice.hpp"
#include "eval/object/sequences/tuple.hpp"
#include "eval/object/tables/dict.hpp"
#include "eval/object/text/str_builder.hpp"
