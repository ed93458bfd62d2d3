apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-web
  labels: {{- include "runyard.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "runyard.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-web
  labels: {{- include "runyard.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # While the database is away no pod is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "runyard.selector" . | nindent 6 }}
      app.kubernetes.io/component: web
{{- if .Values.ingress.enabled }}
{{- $host := (urlParse .Values.publicUrl).hostname | lower }}
{{- $ports := (urlParse .Values.portsUrl).hostname | lower }}
{{- $portsSecret := and $ports .Values.ingress.portsTlsSecret }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}-web
  labels: {{- include "runyard.labels" . | nindent 4 }}
  {{- with .Values.ingress.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if or .Values.ingress.tlsSecret $portsSecret }}
  tls:
    {{- with .Values.ingress.tlsSecret }}
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
    {{- end }}
    {{- with $portsSecret }}
    - {hosts: [{{ quote $ports }}], secretName: {{ quote . }}}
    {{- end }}
  {{- end }}
  rules:
    {{- range compact (list $host $ports) }}
    - host: {{ quote . }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $.Release.Name }}-web, port: {name: http}}
    {{- end }}
{{- end }}
