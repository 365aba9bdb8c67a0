// Takes the place of Verilator's header of this name, with counters that only remember whether something happened.
//
// Verilator's own add to a counter for every bit of a signal that changes, and name each in a database at every start.
// Here a change of 64 bits is two ORs. At the end, each probe that was hit is appended to the file that BAIKAL_HITS
// names, as its line and two masks: the bits that rose and fell, or whether its condition was true and false.
#ifndef VERILATOR_VERILATED_COV_H_
#define VERILATOR_VERILATED_COV_H_
#define VERILATOR_VERILATED_COVERGROUP_H_  // it needs the database, and we have no covergroups

#include <fstream>
#include <sstream>
#include <vector>

#include "verilated.h"

namespace coverage {

enum Kind { WORD, IF, ELSE };

struct Probe {
    Kind kind;
    int line;
    uint32_t *counters;
};

// Lies in the first four of the 128 counters that a word has.
struct __attribute__((packed, may_alias)) Masks {
    uint64_t rose, fell;
};

inline std::vector<Probe> probes;

inline void insert(uint32_t *counters, int line, const char *comment) {
    const char *bit = strchr(comment, '[');
    if (bit && !strcmp(bit, "[0]:1->0")) probes.push_back({WORD, line, counters});
    if (!strcmp(comment, "if")) probes.push_back({IF, line, counters});
    if (!strcmp(comment, "else")) probes.push_back({ELSE, line, counters});
}

inline void clear() {
    for (const Probe &probe : probes) memset(probe.counters, 0, probe.kind == WORD ? sizeof(Masks) : sizeof(uint32_t));
}

inline void write() {
    std::ostringstream text;
    for (const auto &[kind, line, counters] : probes) {
        Masks masks = kind == WORD ? *reinterpret_cast<Masks *>(counters)
                                   : Masks{kind == IF && *counters, kind == ELSE && *counters};
        if (masks.rose | masks.fell) text << line << ' ' << masks.rose << ' ' << masks.fell << '\n';
    }
    if (const char *path = getenv("BAIKAL_HITS")) std::ofstream(path, std::ios::app) << text.str();
}

}  // namespace coverage

#define VL_COVER_INSERT(context, name, counters, k0, file, k1, line, k2, column, k3, path, k4, page, k5, comment, ...) \
    coverage::insert(counters, line, comment)

inline void VL_COV_TOGGLE_CHG_ST_Q(int, uint32_t *counters, QData now, QData before) {
    auto *masks = reinterpret_cast<coverage::Masks *>(counters);
    masks->rose |= now & ~before;
    masks->fell |= before & ~now;
}

#endif
