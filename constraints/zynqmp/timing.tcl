# After routing: finds the fastest clock that the PS can make and at which the design meets timing, and writes its
# divisor to timing.json. If there is none, the run ends here, before any bitstream is written.

proc retime {period} {
    set pin [get_property SOURCE_PINS [get_clocks clk_pl_0]]
    create_clock -name clk_pl_0 -period $period [get_pins $pin]
    report_timing_summary -max_paths 10 -file timing.rpt
    # The summary's verdict covers hold and pulse width too.
    string match {*All user specified timing constraints are met*} [read_text timing.rpt]
}

proc read_text {name} {
    set file [open $name]
    set text [read $file]
    close $file
    return $text
}

proc slack {check} { get_property SLACK [get_timing_paths -max_paths 1 -nworst 1 $check] }

report_utilization -file utilisation.rpt
if {$baikal(ila)} { write_debug_probes -force probes.ltx }

set divisor $baikal(least_divisor)
while {![retime [expr {1000.0 * $divisor / $baikal(pll_mhz)}]]} {
    if {[slack -hold] < 0} {
        error "hold timing fails by [slack -hold] ns, which no slower clock mends; see timing.rpt"
    }
    if {$divisor == $baikal(most_divisor)} {
        error "timing fails even at [expr {$baikal(pll_mhz) / $divisor}] MHz (slack [slack -setup] ns); see timing.rpt"
    }
    incr divisor
}

set file [open timing.json w]
puts $file "{\"divisor\": $divisor, \"slack_ns\": [slack -setup]}"
close $file
