"""From the intermediate form to bytes: operands, registers, guards and addresses."""
