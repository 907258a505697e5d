"""What a user of Waybill imports or runs: stubs, client, command line and local stack."""
