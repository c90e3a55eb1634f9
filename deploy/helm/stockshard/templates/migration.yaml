{{- $secrets := dict "database" (or .Values.secrets.migration .Values.secrets.database) "databaseCA" .Values.secrets.databaseCA }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ printf "%s-migrate" .Release.Name | quote }}
  labels: {{- include "stockshard.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 4
  template:
    metadata:
      labels:
        {{- include "stockshard.labels" . | nindent 8 }}
        app.kubernetes.io/component: migration
    spec:
      {{- include "stockshard.pod" . | nindent 6 }}
      restartPolicy: Never
      volumes: {{- include "stockshard.volumes" $secrets | indent 8 }}
      containers:
        - name: migrate
          {{- include "stockshard.container" . | nindent 10 }}
          args:
            - migrate
            {{- include "stockshard.databaseFlags" . | nindent 12 }}
          env: {{ toJson .Values.env }}
          resources: {{ toJson .Values.resources }}
          volumeMounts: {{- include "stockshard.mounts" $secrets | indent 12 }}
