# Alert rules for Prometheus. docs/monitoring.md says what to do about each.
#
# Every worker reports the same queues, read from the database, so the rules take the maximum.
groups:
  - name: waybill
    rules:
      - alert: WaybillUnknownDeliveries
        # The wait gives look-ups and dedupe windows time to settle it without a person.
        expr: max by (channel) (waybill_announcement_oldest_age_seconds{state="UNKNOWN"}) > 600
        labels: {severity: warning}
        annotations:
          summary: Announcements on {{ $labels.channel }} wait for a person to check the channel.

      - alert: WaybillChannelDown
        expr: max by (channel) (waybill_channel_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The channel {{ $labels.channel }} is down, and its posts are waiting.

      - alert: WaybillRoomDown
        # Rooms share their channel's outage, which has its own alert.
        expr: |
          max by (channel) (waybill_channel_rooms_down) > 0
            unless max by (channel) (waybill_channel_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A room on {{ $labels.channel }} is down, while the channel works.

      - alert: WaybillChannelPaused
        expr: max by (channel) (waybill_channel_paused_tenants) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The channel {{ $labels.channel }} has been paused for over an hour.

      - alert: WaybillChannelsFileRefused
        # Each process reads the file for itself.
        expr: min(waybill_channels_file_valid) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The channels file was refused, and the last good one is still in use.

      - alert: WaybillAnnouncementsLate
        # A pause is meant to hold posts back.
        expr: |
          max by (channel) (waybill_announcement_oldest_age_seconds{state="QUEUED"}) > 300
            unless max by (channel) (waybill_channel_paused_tenants) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The queue of {{ $labels.channel }} is not moving.

      - alert: WaybillAnnouncementsFailed
        expr: max by (channel) (waybill_announcements{state="FAILED"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Announcements on {{ $labels.channel }} keep failing.

      - alert: WaybillRetractionsFailed
        expr: max by (channel) (waybill_retractions{state="FAILED"}) > 0
        labels: {severity: warning}
        annotations:
          summary: Removed posts may still be shown on {{ $labels.channel }}.

      - alert: WaybillInspectionsLate
        expr: max(waybill_job_oldest_age_seconds{kind="inspect"}) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Uploads are waiting for inspection.

      - alert: WaybillJobsLate
        expr: max by (kind) (waybill_job_oldest_age_seconds{kind!="inspect"}) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} job has been unfinished for over an hour.

      - alert: WaybillJobsFailed
        expr: max by (kind) (waybill_jobs{state="failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} job has given up.

      - alert: WaybillFeedLag
        expr: max(waybill_feed_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An open transaction in Postgres is holding back the event feeds.

      - alert: WaybillMediaFeedLag
        expr: max(waybill_media_feed_lag_seconds) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Approvals, rejections and deletions are not reaching posts.

      - alert: WaybillDeletionLag
        expr: max(waybill_deletion_lag_seconds) > 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Deleted media are being kept past their retention.

      - alert: WaybillCallsFailing
        expr: |
          sum by (service) (rate(waybill_rpcs_total{result=~"INTERNAL|UNAVAILABLE|OVERLOADED"}[5m]))
            / sum by (service) (rate(waybill_rpcs_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the calls to {{ $labels.service }} fail on the server's side.

      # Without a worker that can read the database, the queue alerts above fall silent.
      - alert: WaybillNoCommunityWorker
        expr: absent(waybill_media_feed_lag_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No community worker is reporting its queues.

      - alert: WaybillNoApprovalWorker
        expr: absent(waybill_deletion_lag_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No approval worker is reporting its queues.
