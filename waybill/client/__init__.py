"""What a Python backend needs to call Waybill."""
