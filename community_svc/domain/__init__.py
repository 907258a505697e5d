"""States, delivery rules, receipts and who may see what. No I/O."""
