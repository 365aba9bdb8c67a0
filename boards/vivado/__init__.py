"""What every board's Vivado flow shares."""
