// A table that becomes a list of labelled values where it would not fit.

import type { ComponentChildren } from "preact";

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ComponentChildren;
  /** Numbers never wrap, nor do ids on a wide screen. Ids and long text have a line to themselves on a narrow screen. */
  kind: "number" | "id" | "text" | "long";
  /** Whether a narrow screen leaves it out. */
  minor?: boolean;
}

interface Props<Row> {
  label: string;
  rows: Row[];
  columns: (Column<Row> | false)[];
  rowKey?: (row: Row) => string;
}

export function Table<Row>({ label, rows, columns, rowKey }: Props<Row>) {
  if (rows.length === 0) return null;
  const shown = columns.filter((column) => column !== false);
  const classOf = ({ kind, minor }: Column<Row>) => (minor ? `${kind} minor` : kind);
  return (
    <table aria-label={label}>
      <thead>
        <tr>
          {shown.map((column) => (
            <th scope="col" class={classOf(column)}>
              {column.title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={rowKey?.(row)}>
            {shown.map((column) => (
              <td class={classOf(column)} data-title={column.title}>
                <span>{column.cell(row)}</span>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
