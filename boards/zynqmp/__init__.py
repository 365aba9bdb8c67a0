"""What Zynq UltraScale+ boards share: the top level, the Vivado project, the firmware package and its loading."""
