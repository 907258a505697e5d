"""What a user of Waybill imports or runs: stubs, client, command line, console and local stack."""
