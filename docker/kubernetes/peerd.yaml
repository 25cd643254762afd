# A site a pod. admit.sh makes the Secret and the ConfigMap that this needs; docs/clusters.md has the steps.
apiVersion: v1
kind: Service
metadata:
  name: peerd
spec:
  # Headless: each site is dialled by its own name, peerd-N.peerd.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: peerd
  ports:
    - name: grpc
      port: 7400
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: peerd
spec:
  serviceName: peerd
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: peerd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: peerd
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Or every mount would open the key and the store to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The Secret and the ConfigMap have the last word on who this site is and whom it trusts. Its settings stay.
        - name: identity
          image: peerd
          command:
            - sh
            - -ec
            - |
              [ -e /site/settings.toml ] || printf 'sharing = "open"\nlisten = "0.0.0.0:7400"\n' > /site/settings.toml
              install -m 600 /run/peerd/key.pem /site/key.pem
              install -m 644 "/etc/peerd/cards/$POD_NAME.toml" /site/card.toml
              rm -f /site/trusted.toml
              peerd trust /etc/peerd/cards/*.toml
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: site
              mountPath: /site
            # Of all the keys in the Secret, a pod sees only its own.
            - name: keys
              mountPath: /run/peerd/key.pem
              subPathExpr: $(POD_NAME).pem
              readOnly: true
            - name: cards
              mountPath: /etc/peerd/cards
              readOnly: true
      containers:
        - name: peerd
          image: peerd
          args: [serve]
          ports:
            - name: grpc
              containerPort: 7400
          # The kubelet's own gRPC probe has no client certificate, and the daemon has no plaintext port.
          startupProbe:
            exec: &health
              command: [peerd, health]
            periodSeconds: 5
            timeoutSeconds: 15
            failureThreshold: 60
          readinessProbe:
            exec: *health
            periodSeconds: 15
            timeoutSeconds: 15
          livenessProbe:
            exec: *health
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 4
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          securityContext: *confined
          volumeMounts:
            - name: site
              mountPath: /site
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: keys
          secret:
            secretName: peerd-keys
            defaultMode: 0440
        - name: cards
          configMap:
            name: peerd-cards
        - name: scratch
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: site
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
