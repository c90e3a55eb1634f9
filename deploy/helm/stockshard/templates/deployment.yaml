{{- $secrets := omit .Values.secrets "migration" }}
{{- $_ := required "set secrets.database to a Secret with the key dsn" $secrets.database }}
{{- if not (or .Values.insecure (and $secrets.tls (or $secrets.tokens $secrets.clientCA))) }}
{{- fail "set secrets.tls, and secrets.tokens or secrets.clientCA; or set insecure" }}
{{- end }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $secrets.tls) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "stockshard.replica" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "stockshard.replica" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "stockshard.replica" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "stockshard.pod" . | nindent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "stockshard.replica" . | nindent 14 }}
      volumes: {{- include "stockshard.volumes" $secrets | indent 8 }}
      containers:
        - name: stockshard
          {{- include "stockshard.container" . | nindent 10 }}
          args:
            - serve
            - --listen=:50051
            - --http-listen=:9464
            - --log-format=json
            - --wait-for-database=5m
            {{- include "stockshard.databaseFlags" . | nindent 12 }}
            {{- if $secrets.tls }}
            - --tls-cert=/etc/stockshard/tls/tls.crt
            - --tls-key=/etc/stockshard/tls/tls.key
            {{- end }}
            {{- if $secrets.tokens }}
            - --tokens-file=/etc/stockshard/tokens/tokens
            {{- end }}
            {{- if $secrets.clientCA }}
            - --tls-client-ca=/etc/stockshard/clientca/ca.crt
            {{- end }}
            {{- if $secrets.redis }}
            - --redis-file=/etc/stockshard/redis/url
            {{- end }}
            {{- if .Values.insecure }}
            - --insecure
            {{- end }}
            {{- if .Values.httpAPI }}
            - --http-api
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson .Values.env }}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 9464}
          # The ports open only once the database is up, so this waits as long as --wait-for-database.
          startupProbe:
            httpGet: {port: http, path: /livez, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 160
          livenessProbe:
            httpGet: {port: http, path: /livez, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {port: http, path: /readyz, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ toJson .Values.resources }}
          volumeMounts: {{- include "stockshard.mounts" $secrets | indent 12 }}
