"""`waybill demo`: the main job, told from the replies of a temporary stack."""
