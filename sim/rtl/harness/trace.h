// Writes what the SMs do, in the format that ../trace.py describes and reads.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <system_error>

class Trace {
  public:
    Trace(const char *path, const char *header, unsigned record_words)
        : file_(fopen(path, "wb")), record_words_(record_words) {
        if (!file_) throw std::system_error(errno, std::generic_category(), path);
        fprintf(file_, "%s\n", header);
    }
    Trace(const Trace &) = delete;
    ~Trace() { fclose(file_); }

    void add(uint64_t cycle, uint32_t sm, uint32_t event, std::initializer_list<uint32_t> payload) {
        const uint32_t head[] = {uint32_t(cycle), uint32_t(cycle >> 32), sm, event}, padding[MAX_WORDS] = {};
        put(head, std::size(head));
        put(payload.begin(), payload.size());
        put(padding, record_words_ - std::size(head) - payload.size());
    }

    void flush() {
        if (fflush(file_) || ferror(file_)) throw std::system_error(errno, std::generic_category(), "writing the trace");
    }

  private:
    static constexpr unsigned MAX_WORDS = 64;

    void put(const uint32_t *words, size_t count) { fwrite_unlocked(words, sizeof *words, count, file_); }

    FILE *file_;
    unsigned record_words_;
};
