apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "stockshard.labels" . | nindent 4 }}
spec:
  # The name resolves to every replica, and gRPC clients balance over them.
  clusterIP: None
  # No replica is ready while the database fails over. Clients check health themselves, and must not lose the addresses.
  publishNotReadyAddresses: true
  selector: {{- include "stockshard.replica" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051}
    - {name: http, port: 9464}
{{- if .Values.httpAPI }}
---
# HTTP clients neither balance nor check health, so this Service does both for them.
apiVersion: v1
kind: Service
metadata:
  name: {{ printf "%s-http" .Release.Name | quote }}
  labels: {{- include "stockshard.labels" . | nindent 4 }}
spec:
  selector: {{- include "stockshard.replica" . | nindent 4 }}
  ports:
    - {name: api, port: 9464}
{{- end }}
