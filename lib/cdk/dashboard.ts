import { Dashboard, GraphWidget, type IMetric, type Metric } from "aws-cdk-lib/aws-cloudwatch";
import type { Construct } from "constructs";
import type { MetricName } from "../service/environment.ts";
import type { Functions } from "./functions.ts";

export function createDashboard(
  scope: Construct,
  id: string,
  functions: Functions,
  metric: (name: MetricName) => Metric,
): void {
  const graph = (title: string, left: IMetric[]): GraphWidget => new GraphWidget({ title, left, width: 8 });
  const ours = (...names: MetricName[]): Metric[] => names.map((name) => metric(name));
  const handlers = Object.entries(functions.byName);
  new Dashboard(scope, id).addWidgets(
    graph("Files", ours("FilesLoaded", "FilesRejected", "FilesUnrouted")),
    graph("Rows", ours("RowsApplied", "RowsRejected")),
    graph("Time since landing", ours("Lag", "BacklogAge")),
    graph("Failures", ours("Failures", "Conflicts", "BatchesFenced", "JobsFailed")),
    graph("Health", ours("TablesStopped", "TablesStale", "ChecksFailed")),
    graph(
      "Crashes",
      handlers.map(([label, handler]) => handler.metricErrors({ label })),
    ),
    graph(
      "Longest run",
      handlers.map(([label, handler]) => handler.metricDuration({ label, statistic: "Maximum" })),
    ),
  );
}
