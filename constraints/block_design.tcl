# Shorthands for the block designs of all boards.

proc add_ip {kind name settings} {
    set cell [create_bd_cell -type ip -vlnv xilinx.com:ip:$kind $name]
    dict for {key value} $settings { lappend properties CONFIG.$key $value }
    if {[dict size $settings]} { set_property -dict $properties $cell }
}

proc export_pin {pin name} { make_bd_pins_external -name $name [get_bd_pins $pin] }
proc export_bus {pin name} { make_bd_intf_pins_external -name $name [get_bd_intf_pins $pin] }

proc connect {source args} {
    foreach sink $args { connect_bd_net [get_bd_pins $source] [get_bd_pins $sink] }
}
