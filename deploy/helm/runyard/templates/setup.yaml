{{- $name := printf "%s-setup" .Release.Name }}
{{- if not .Values.existingSecret }}
# Hooks run before the release's own Secret is made or changed.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "runyard.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data: {{- include "runyard.secretData" . | trim | nindent 2 }}
---
{{- end }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  labels: {{- include "runyard.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    # A failure stays to be read. A success goes, as its log may hold a sign-in link.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  template:
    metadata:
      labels:
        {{- include "runyard.labels" . | nindent 8 }}
        app.kubernetes.io/component: setup
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      {{- include "runyard.pod" . | nindent 6 }}
      containers:
        - name: setup
          command: [runyard-server, setup, --admin-email, {{ quote .Values.adminEmail }}]
          resources: {{- toYaml .Values.setup.resources | nindent 12 }}
          {{- include "runyard.container" (list . $name) | nindent 10 }}
