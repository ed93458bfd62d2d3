{{- if not .Values.existingSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-credentials
  labels: {{- include "runyard.labels" . | nindent 4 }}
data: {{- include "runyard.secretData" . | trim | nindent 2 }}
{{- end }}
