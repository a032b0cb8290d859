// The custom resources. Their types and schemas come from the operators' own definitions.

import { ScaledObject } from '@kubernetes-models/keda/keda.sh/v1alpha1';
import { PrometheusRule, ServiceMonitor } from '@kubernetes-models/prometheus-operator/monitoring.coreos.com/v1';
import { ruleGroups } from './alerts.ts';
import { limits } from './limits.ts';
import { Signals } from './signals.ts';

const APP = 'mail-service';
const service = new Signals(['namespace="crewpool"', `job="${APP}"`], '1m');

export const prometheusRule = new PrometheusRule({
  metadata: { name: 'crewpool' },
  spec: { groups: ruleGroups },
});

export const serviceMonitor = new ServiceMonitor({
  metadata: { name: APP },
  spec: {
    selector: { matchLabels: { 'app.kubernetes.io/name': APP } },
    endpoints: [{ port: 'metrics', interval: '15s' }],
  },
});

export const scaledObject = new ScaledObject({
  metadata: { name: APP },
  spec: {
    scaleTargetRef: { name: APP },
    minReplicaCount: 2,
    maxReplicaCount: 10,
    advanced: {
      horizontalPodAutoscalerConfig: {
        // A new pod takes none of the old pods' backlog, so give each step time to tell.
        behavior: {
          scaleUp: { stabilizationWindowSeconds: 60, policies: [{ type: 'Percent', value: 100, periodSeconds: 60 }] },
          scaleDown: { stabilizationWindowSeconds: 300, policies: [{ type: 'Pods', value: 1, periodSeconds: 120 }] },
        },
      },
    },
    triggers: [
      {
        type: 'prometheus',
        metadata: {
          serverAddress: 'http://prometheus-operated.monitoring.svc:9090',
          // Replicas are this sum over the threshold. Each pod counts its most loaded pool.
          query: `sum(max by (instance) ${service.load})`,
          threshold: String(limits.targetUtilisation),
          // With no metrics, hold the replicas rather than read it as no load.
          ignoreNullValues: 'false',
        },
      },
    ],
  },
});
