"""What UltraScale+ PCIe cards share."""
