# The PS's IP constrains this clock to what its own model of the PLLs makes of the rate that was asked for. On the board
# Linux sets the rate, so state it outright. This is the only clock; timing.tcl may lengthen its period after routing.
create_clock -name clk_pl_0 -period 4.000 [get_pins -hierarchical -filter {NAME =~ *PS8_i/PLCLK[0]}]
