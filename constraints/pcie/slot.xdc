create_clock -name slot_clk -period 10.000 [get_ports slot_0__clk_p__io]
set_false_path -from [get_ports slot_0__perst_n__io]
# A host looks for the card soon after power-up, so it must load quickly.
set_property BITSTREAM.GENERAL.COMPRESS TRUE [current_design]
