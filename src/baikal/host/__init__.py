"""Which device a driver gets, and the driver that a program starts for itself."""
