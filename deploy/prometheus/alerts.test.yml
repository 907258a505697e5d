# Run by `make check-alerts`.
rule_files: [alerts.yml]

tests:
  - name: Short delays and the callers' own mistakes raise nothing
    interval: 1m
    input_series:
      - {series: 'waybill_announcement_oldest_age_seconds{channel="team", state="UNKNOWN"}', values: 500x60}
      - {series: 'waybill_announcement_oldest_age_seconds{channel="team", state="QUEUED"}', values: 200x60}
      - {series: 'waybill_announcements{channel="team", state="FAILED"}', values: 0x40 3x20}
      - {series: 'waybill_retractions{channel="team", state="PENDING"}', values: 1x60}
      - {series: 'waybill_job_oldest_age_seconds{kind="inspect"}', values: 20x60}
      - {series: 'waybill_job_oldest_age_seconds{kind="preview"}', values: 900x60}
      - {series: 'waybill_jobs{kind="preview", state="queued"}', values: 9x60}
      - {series: waybill_feed_lag_seconds, values: 0x58 90x2}
      - {series: waybill_media_feed_lag_seconds, values: 1x60}
      - {series: waybill_deletion_lag_seconds, values: 30x60}
      - {series: 'waybill_rpcs_total{service="CommunityPostService", result="POST_NOT_FOUND"}', values: 0+100x60}
      - {series: 'waybill_rpcs_total{service="CommunityPostService", result="UNAVAILABLE"}', values: 0+1x60}
    promql_expr_test:
      - {expr: &firing 'count without (alertstate, severity) (ALERTS{alertstate="firing"})', eval_time: 60m, exp_samples: []}

  - name: Each lasting fault raises one alert, however many workers report it
    interval: 1m
    input_series:
      - {series: 'waybill_announcement_oldest_age_seconds{channel="team", state="UNKNOWN", instance="a"}', values: 0+60x60}
      - {series: 'waybill_announcement_oldest_age_seconds{channel="team", state="UNKNOWN", instance="b"}', values: 0+60x60}
      - {series: 'waybill_announcement_oldest_age_seconds{channel="news", state="QUEUED"}', values: 0+60x60}
      - {series: 'waybill_announcements{channel="team", state="FAILED"}', values: 3x60}
      - {series: 'waybill_retractions{channel="team", state="FAILED"}', values: 1x60}
      - {series: 'waybill_job_oldest_age_seconds{kind="inspect"}', values: 3600+60x60}
      - {series: 'waybill_job_oldest_age_seconds{kind="preview"}', values: 3600+60x60}
      - {series: 'waybill_jobs{kind="preview", state="failed"}', values: 1x60}
      - {series: waybill_feed_lag_seconds, values: 0+60x60}
      - {series: waybill_media_feed_lag_seconds, values: 0+60x60}
      - {series: waybill_deletion_lag_seconds, values: 3600+60x60}
      - {series: 'waybill_rpcs_total{service="CommunityPostService", result="OK"}', values: 0+100x60}
      - {series: 'waybill_rpcs_total{service="CommunityPostService", result="UNAVAILABLE"}', values: 0+10x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="WaybillUnknownDeliveries", channel="team"}', value: 1}
          - {labels: '{alertname="WaybillAnnouncementsLate", channel="news"}', value: 1}
          - {labels: '{alertname="WaybillAnnouncementsFailed", channel="team"}', value: 1}
          - {labels: '{alertname="WaybillRetractionsFailed", channel="team"}', value: 1}
          - {labels: '{alertname="WaybillInspectionsLate"}', value: 1}
          - {labels: '{alertname="WaybillJobsLate", kind="preview"}', value: 1}
          - {labels: '{alertname="WaybillJobsFailed", kind="preview"}', value: 1}
          - {labels: '{alertname="WaybillFeedLag"}', value: 1}
          - {labels: '{alertname="WaybillMediaFeedLag"}', value: 1}
          - {labels: '{alertname="WaybillDeletionLag"}', value: 1}
          - {labels: '{alertname="WaybillCallsFailing", service="CommunityPostService"}', value: 1}

  - name: A short outage, a planned pause and a file that is soon mended raise nothing
    interval: 1m
    input_series:
      - {series: 'waybill_channel_up{channel="team"}', values: 1x56 0x3}
      - {series: 'waybill_channel_rooms_down{channel="news"}', values: 0x49 1x10}
      - {series: 'waybill_channel_paused_tenants{channel="news"}', values: 0x9 1x50}
      - {series: 'waybill_announcement_oldest_age_seconds{channel="news", state="QUEUED"}', values: 0x9 0+60x50}
      - {series: waybill_channels_file_valid, values: 1x58 0x1}
      - &community_worker {series: waybill_media_feed_lag_seconds, values: 0x90}
      - &approval_worker {series: waybill_deletion_lag_seconds, values: 0x90}
    promql_expr_test:
      - {expr: *firing, eval_time: 60m, exp_samples: []}

  - name: A lasting outage, broken room, pause or refused file raises its alert
    interval: 1m
    input_series:
      - {series: 'waybill_channel_up{channel="team", instance="a"}', values: 0x90}
      - {series: 'waybill_channel_up{channel="team", instance="b"}', values: 0x90}
      - {series: 'waybill_channel_rooms_down{channel="team"}', values: 3x90}
      - {series: 'waybill_channel_up{channel="news"}', values: 1x90}
      - {series: 'waybill_channel_rooms_down{channel="news"}', values: 1x90}
      - {series: 'waybill_channel_paused_tenants{channel="news"}', values: 0x90}
      - {series: 'waybill_announcement_oldest_age_seconds{channel="news", state="QUEUED"}', values: 0+60x90}
      - {series: 'waybill_channel_paused_tenants{channel="club"}', values: 1x90}
      - {series: 'waybill_announcement_oldest_age_seconds{channel="club", state="QUEUED"}', values: 0+60x90}
      - {series: 'waybill_channels_file_valid{instance="a"}', values: 1x90}
      - {series: 'waybill_channels_file_valid{instance="b"}', values: 0x90}
      - *community_worker
      - *approval_worker
    promql_expr_test:
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="WaybillChannelDown", channel="team"}', value: 1}
          - {labels: '{alertname="WaybillRoomDown", channel="news"}', value: 1}
          - {labels: '{alertname="WaybillAnnouncementsLate", channel="news"}', value: 1}
          - {labels: '{alertname="WaybillChannelPaused", channel="club"}', value: 1}
          - {labels: '{alertname="WaybillChannelsFileRefused"}', value: 1}

  - name: Workers that stop reporting are missed
    interval: 1m
    input_series:
      - {series: waybill_media_feed_lag_seconds, values: 1x10}
      - {series: waybill_deletion_lag_seconds, values: 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="WaybillNoCommunityWorker"}', value: 1}
          - {labels: '{alertname="WaybillNoApprovalWorker"}', value: 1}
