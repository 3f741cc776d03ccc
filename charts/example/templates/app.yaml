{{- define "example.deployment" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: exports
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app.kubernetes.io/name: exports}
  template:
    metadata:
      labels: {app.kubernetes.io/name: exports}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: app
          image: {{ quote .Values.image }}
          command: [nginx, -e, stderr, -c, /etc/app/nginx.conf]
          ports:
            - {name: http, containerPort: 8081}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 64Mi}
          securityContext: {{- include "example.restricted" 101 | nindent 12 }}
          volumeMounts:
            - {name: app, mountPath: /etc/app, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: app, configMap: {name: exports}}
        - {name: tmp, emptyDir: {}}
{{- end }}
{{ include "holdfast.protect" (list . (include "example.deployment" .)) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: exports
data: {{- (.Files.Glob "files/nginx.conf").AsConfig | nindent 2 }}
