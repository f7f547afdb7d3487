# Copies of dv serve behind one Service. Set the image, the model's name and the volume that
# holds /models/NAME/VERSION. This file has not been tested on a cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dv-serve
spec:
  replicas: 3
  selector:
    matchLabels: { app: dv-serve }
  template:
    metadata:
      labels: { app: dv-serve }
    spec:
      # The delay, the drain's 25 seconds, and time to spare.
      terminationGracePeriodSeconds: 45
      containers:
        - name: dv-serve
          image: dv-serve
          imagePullPolicy: IfNotPresent
          # The server counts the node's processors, and not the pod's share of them.
          args: ["--drain-delay=10", "--threads=2", "--rest_api_num_threads=8", "--grpc_max_threads=8"]
          env:
            - { name: MODEL_NAME, value: model }
          ports:
            - { name: grpc, containerPort: 8500 }
            - { name: rest, containerPort: 8501 }
          resources:
            requests: { cpu: "2", memory: 4Gi }
            limits: { memory: 4Gi }
          # The ports open only once the model is compiled and loaded.
          startupProbe:
            httpGet: { path: /v2/health/ready, port: rest }
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /v2/health/ready, port: rest }
            periodSeconds: 2
          livenessProbe:
            httpGet: { path: /v2/health/live, port: rest }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
          volumeMounts:
            - { name: models, mountPath: /models, readOnly: true }
      volumes:
        - name: models
          persistentVolumeClaim: { claimName: models, readOnly: true }
---
apiVersion: v1
kind: Service
metadata:
  name: dv-serve
spec:
  selector: { app: dv-serve }
  ports:
    - { name: grpc, port: 8500, targetPort: grpc }
    - { name: rest, port: 8501, targetPort: rest }
