import type { VNode } from "preact";
import type { Table } from "../api.ts";
import { Grid } from "../components/grid.tsx";
import { Value } from "../components/value.tsx";
import { bytes } from "../format.ts";

export function SchemaTab({ table }: { table: Table }): VNode {
  const { schema = [], partitionColumns = [], clusteringColumns = [], properties = {}, protocol, location } = table;
  const notesOn = (name: string, nullable: boolean): string =>
    [
      !nullable && "not null",
      partitionColumns.includes(name) && "partition",
      clusteringColumns.includes(name) && "clustering",
    ]
      .filter(Boolean)
      .join(", ");
  const versions = `reader ${protocol?.minReaderVersion}, writer ${protocol?.minWriterVersion}`;
  const facts = { location, protocol: [versions, ...(protocol?.tableFeatures ?? [])].join(", "), ...properties };
  return (
    <>
      <Grid label="Columns" headings={["Column", "Type", "Notes"]}>
        {schema.map(({ name, type, nullable }) => (
          <tr>
            <th scope="row">
              <Value value={name} />
            </th>
            <td class="prose">{type}</td>
            <td>{notesOn(name, nullable)}</td>
          </tr>
        ))}
      </Grid>
      <Grid label="Properties" headings={["Property", "Value"]} stacks>
        {Object.entries(facts).map(([name, value]) => (
          <tr>
            <th scope="row">{name}</th>
            <td class="prose">{value}</td>
          </tr>
        ))}
      </Grid>
      <FileSizes sizes={table.fileSizes ?? []} />
    </>
  );
}

function FileSizes({ sizes }: { sizes: NonNullable<Table["fileSizes"]> }): VNode {
  const most = Math.max(1, ...sizes.map(({ files }) => files));
  return (
    <Grid label="File sizes" headings={["Size", "Data files"]}>
      {sizes.map(({ files }, at) => {
        const above = sizes[at + 1];
        const label = above ? `under ${bytes(above.fromBytes)}` : "larger";
        return (
          <tr>
            <th scope="row">{label}</th>
            <td>
              <meter max={most} value={files} aria-label={label} /> {files}
            </td>
          </tr>
        );
      })}
    </Grid>
  );
}
