# Prometheus alert rules for stockshard. They assume a scrape job named stockshard.
# The thresholds are a place to start: set them from a rehearsal of your own sale.
groups:
  - name: stockshard
    rules:
      - alert: StockshardReplicaDown
        expr: up{job="stockshard"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't be scraped."

      - alert: StockshardDatabaseUnavailable
        expr: stockshard_database_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} can't write to the database, so its sales are failing."

      - alert: StockshardCallsFailing
        expr: |
          sum(rate(stockshard_calls_total{reason=~"INTERNAL|DATABASE_UNAVAILABLE"}[2m]))
            / sum(rate(stockshard_calls_total[2m])) > 0.01
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls fail with an unknown outcome. The replicas' logs give the cause."

      - alert: StockshardFinishingRefused
        expr: sum(rate(stockshard_admissions_total{class="finish", grade="refused"}[1m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Calls that finish an order are refused, so buyers who have paid may lose their holds.

      - alert: StockshardPurchasesShed
        expr: |
          sum(rate(stockshard_calls_total{method="Reserve", reason="OVERLOADED"}[2m]))
            / sum(rate(stockshard_calls_total{method="Reserve"}[2m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of new orders are shed. Look for a slow database, a locked event or too few replicas."

      - alert: StockshardPurchasesSlow
        expr: |
          histogram_quantile(0.99,
            sum by (le) (rate(stockshard_call_duration_seconds_bucket{method="Reserve"}[2m]))) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The 99th percentile of Reserve is {{ $value | humanizeDuration }}."

      - alert: StockshardExpiryLate
        expr: histogram_quantile(0.99, sum by (le) (rate(stockshard_expiry_lag_seconds_bucket[5m]))) > 2.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Holds expire {{ $value | humanizeDuration }} late, and keep their stock off sale until then."

      - alert: StockshardBatchesConflict
        expr: sum(rate(stockshard_conflicts_total{cause!="assumption"}[5m])) / sum(rate(stockshard_batch_size_count[5m])) > 0.3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of batches are decided again. `stockshard status EVENT` advises a shard count."

      - alert: StockshardWaitingForConnections
        expr: rate(stockshard_pool_wait_seconds_total{pool="read"}[2m]) > 10
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "On average {{ $value | humanize }} reads wait for a connection on {{ $labels.instance }}. Consider a higher --max-connections."

      - alert: StockshardConsumerBehind
        expr: max by (consumer) (stockshard_consumer_lag_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} is {{ $value | humanizeDuration }} behind. It loses the changes that outlast --feed-retention."

      - alert: StockshardStockRanOut
        expr: |
          max by (event_id, resource_id) (stockshard_stock_remaining) == 0
            and max by (event_id, resource_id) (max_over_time(stockshard_stock_remaining[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.resource_id }} of {{ $labels.event_id }} has run out."
