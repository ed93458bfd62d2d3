{{- $commands := dict
  "web" (list "web" "--host" "0.0.0.0" "--port" "8000")
  "worker" (list "worker" "--concurrency" (toString .Values.worker.concurrency))
  "beat" (list "beat")
}}
{{- range $process, $words := $commands }}
{{- $values := get $.Values $process }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-{{ $process }}
  labels:
    {{- include "runyard.labels" . | nindent 4 }}
    app.kubernetes.io/component: {{ $process }}
spec:
  replicas: {{ $values.replicas | default 1 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "runyard.selector" . | nindent 6 }}
      app.kubernetes.io/component: {{ $process }}
  template:
    metadata:
      labels:
        {{- include "runyard.labels" . | nindent 8 }}
        app.kubernetes.io/component: {{ $process }}
      annotations:
        {{- /* New credentials make new pods. */}}
        checksum/credentials: {{ include "runyard.secretData" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ quote .Release.Name }}
      automountServiceAccountToken: {{ and .Values.inCluster (ne $process "beat") }}
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "runyard.selector" . | nindent 14 }}
              app.kubernetes.io/component: {{ $process }}
      {{- include "runyard.pod" . | nindent 6 }}
      containers:
        - name: {{ $process }}
          command: {{ concat (list "runyard-server") $words (list "--metrics-port" (toString .Values.metrics.port)) | toJson }}
          resources: {{- toYaml $values.resources | nindent 12 }}
          {{- include "runyard.container" (list . (printf "%s-credentials" .Release.Name)) | nindent 10 }}
          ports:
            - {name: metrics, containerPort: {{ .Values.metrics.port }}}
          {{- if eq $process "web" }}
            - {name: http, containerPort: 8000}
          # Requests keep coming until every proxy has heard that the pod is going.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          {{- $port := ternary "http" "metrics" (eq $process "web") }}
          startupProbe:
            httpGet: {path: /livez, port: {{ $port }}}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: {{ $port }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: {{ $port }}}
            timeoutSeconds: 8 {{- /* web waits 5 s for the database */}}
{{- end }}
{{- end }}
