"""Everything that Waybill needs to run on one machine. `stack.DevStack` puts it together."""
