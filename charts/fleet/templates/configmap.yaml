apiVersion: v1
kind: ConfigMap
metadata: {{- include "fleet.metadata" . | nindent 2 }}
data:
  fleet.yaml: | {{- include "fleet.config" . | nindent 4 }}
