// What nearly every built-in type and module needs. It is precompiled.
#pragma once

#include <cstring>
#include <initializer_list>

#include "eval/object/binding.hpp"
#include "eval/object/bytes.hpp"
#include "eval/object/dict.hpp"
#include "eval/object/exceptions.hpp"
#include "eval/object/list.hpp"
#include "eval/object/module.hpp"
#include "eval/object/slice.hpp"
#include "eval/object/str_builder.hpp"
#include "eval/object/tuple.hpp"
#include "eval/object/upcalls.hpp"
