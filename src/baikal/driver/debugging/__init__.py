"""The debugger: `target` speaks to the debug registers, `session` stops and steps, `console` takes gdb's commands."""
