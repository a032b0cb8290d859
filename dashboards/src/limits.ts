/** Every threshold that a dashboard, an alert or the autoscaler uses. */
export const limits = {
  /** The utilisation that autoscaling aims for. */
  targetUtilisation: 0.7,
  saturatedUtilisation: 0.9,
  /** Submissions that find the pool full, as a share of those accepted. */
  saturatedRejections: 0.05,
  /** Keep this on a bucket bound, where a percentile crosses it exactly. */
  slowWaitSeconds: 1,
  stalledSeconds: 30,
  failedShare: 0.05,
  retriedShare: 0.25,
  /** Past this share of the accepted tasks, cancellations mean that callers give up. */
  cancelledShare: 0.25,
};
