"""What hardware and software agree on. Nothing here imports another part of Baikal."""
