def settings_from(settings_type, environment, **overrides):
    """Settings from a dict of WAYBILL_* variables, leaving the process's environment alone."""
    values = {name.removeprefix("WAYBILL_").lower(): value for name, value in environment.items()}
    known = {name: value for name, value in values.items() if name in settings_type.model_fields}
    # As in a real environment, an empty variable is not set.
    given = {name: value for name, value in known.items() if value != ""}
    return settings_type(**given | overrides)
