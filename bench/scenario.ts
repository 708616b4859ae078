// Runs one scenario in this process. Usage: node bench/scenario.ts NAME [FILE FOR ITS ROWS]
import { writeFileSync } from "node:fs";
import { type Row, table } from "./table.ts";

const [name, file] = process.argv.slice(2);
const { measure }: { measure(): Promise<Row[]> } = await import(`./scenarios/${name}.ts`);
const rows = await measure();
if (file) writeFileSync(file, JSON.stringify(rows));
else console.log(table(rows));
