def settings_from(settings_type, environment, **overrides):
    """Settings from a dict of WAYBILL_* variables, leaving the process's environment alone."""
    values = {name.removeprefix("WAYBILL_").lower(): value for name, value in environment.items()}
    known = {name: value for name, value in values.items() if name in settings_type.model_fields}
    return settings_type(**known | overrides)
