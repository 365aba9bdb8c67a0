# After routing: writes timing.json if timing is met. If it is not, the run ends here, before any bitstream is written.

report_utilization -file utilisation.rpt
report_timing_summary -max_paths 10 -file timing.rpt
set file [open timing.rpt]
set summary [read $file]
close $file

set slack [get_property SLACK [get_timing_paths -max_paths 1 -nworst 1 -setup]]
# The summary's verdict covers hold and pulse width too.
if {![string match {*All user specified timing constraints are met*} $summary]} {
    error "timing fails at $baikal(clock_mhz) MHz (setup slack $slack ns); see timing.rpt, and try a lower --clock-mhz"
}

set file [open timing.json w]
puts $file "{\"clock_mhz\": $baikal(clock_mhz), \"slack_ns\": $slack}"
close $file
