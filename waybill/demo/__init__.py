"""`waybill demo`: the main job, told from the replies of a local stack."""
