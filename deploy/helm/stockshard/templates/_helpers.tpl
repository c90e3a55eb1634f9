{{- define "stockshard.labels" -}}
app.kubernetes.io/name: stockshard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The migration's pod has another component, so that it never gets calls. */}}
{{- define "stockshard.replica" -}}
{{ include "stockshard.labels" . }}
app.kubernetes.io/component: replica
{{- end }}

{{- define "stockshard.pod" -}}
automountServiceAccountToken: false
# A Service named stockshard would otherwise set variables that the program reads as flags.
enableServiceLinks: false
securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
{{- end }}

{{- define "stockshard.container" -}}
image: {{ required "set image to the one that you have built from the Dockerfile" .Values.image | quote }}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{- define "stockshard.databaseFlags" -}}
- --dsn-file=/etc/stockshard/database/dsn
{{- if .Values.secrets.databaseCA }}
- --database-ca=/etc/stockshard/databaseca/ca.crt
{{- end }}
{{- end }}

{{/* These two take a map like .Values.secrets. A whole Secret is mounted, because a subPath would miss its renewal. */}}
{{- define "stockshard.volumes" -}}
{{- range $name, $secret := . }}{{ if $secret }}
- {name: {{ lower $name }}, secret: {secretName: {{ quote $secret }}, defaultMode: 288}} # 0440
{{- end }}{{ end }}
{{- end }}

{{- define "stockshard.mounts" -}}
{{- range $name, $secret := . }}{{ if $secret }}
- {name: {{ lower $name }}, mountPath: /etc/stockshard/{{ lower $name }}, readOnly: true}
{{- end }}{{ end }}
{{- end }}
