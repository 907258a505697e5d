"""Stubs generated from protos/waybill/v1 by `make protos`."""
