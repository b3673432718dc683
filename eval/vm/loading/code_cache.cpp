// The compiled code of imported files, which all the interpreters of a Runtime share. An entry keeps its source, so a
// file that has changed is compiled again whatever its time stamp says.
#include <map>
#include <mutex>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/tasks/configuration.hpp"

namespace skerry::py {

class CodeCache {
public:
    compile::SharedCode find(const std::string& key, std::string_view source) {
        const std::lock_guard lock(mutex_);
        const auto found = entries_.find(key);
        if (found == entries_.end() || found->second.source != source) return nullptr;
        return found->second.code;
    }
    void add(const std::string& key, std::string_view source, const compile::SharedCode& code) {
        const std::lock_guard lock(mutex_);
        entries_[key] = {std::string(source), code};
    }

private:
    struct Entry {
        std::string source;
        compile::SharedCode code;
    };

    std::mutex mutex_;
    std::map<std::string, Entry> entries_;  // by -O level and path
};

std::shared_ptr<CodeCache> make_code_cache() { return std::make_shared<CodeCache>(); }

New<Code> compile_file(Context& cx, std::string_view source, Str& path) {
    const Configuration& configuration = configuration_of(cx);
    const std::string key = std::to_string(configuration.flags.optimize) + lossless_utf8(path);
    compile::SharedCode block = configuration.code_cache->find(key, source);
    if (block == nullptr) {
        const Ref<Code> compiled = TRY(compile_source(cx, source, true, path));
        block = compiled->block;
        configuration.code_cache->add(key, source, block);
    }
    Ref<Code> code = TRY(make_code(cx, std::move(block), path));
    code->in_library = is_library_file(cx, path);
    return code;
}

}  // namespace skerry::py
