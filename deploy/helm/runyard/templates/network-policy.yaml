{{- if .Values.metrics.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-metrics
  labels: {{- include "runyard.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "runyard.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8000}]
    - ports: [{port: {{ .Values.metrics.port }}}]
      from:
        - namespaceSelector:
            matchExpressions:
              - {key: runyard.io/organization, operator: DoesNotExist}
{{- end }}
