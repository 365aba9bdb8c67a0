"""The front end: what the host sees of the device. `frontend` shows how its parts connect."""

from baikal.hdl.frontend.frontend import Frontend

__all__ = ["Frontend"]
