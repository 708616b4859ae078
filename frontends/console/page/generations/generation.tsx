import type { JSX } from "preact";
import type { ProjectStatus } from "../../api.ts";
import { useApi } from "../data/hooks.ts";
import { linkTo } from "../data/route.ts";
import { toSentence } from "../format.ts";
import { Changes } from "../review/change.tsx";
import { Await, Badge, Empty, Head, Timestamp } from "../ui/parts.tsx";
import { RollbackButton } from "./rollback.tsx";

export function GenerationPage({ number, status }: { number: number; status: ProjectStatus }): JSX.Element {
  const history = useApi("GET /api/generations", {}, status.generation).data;
  const entry = history?.generations.find(({ generation }) => generation === number);
  const loaded = useApi("GET /api/diff", { from: Math.max(0, number - 1), to: number });
  return (
    <div class="page">
      <Head
        title={`Generation ${number}`}
        up={{ href: linkTo("generations"), label: "Generations" }}
        beside={
          <>
            {entry?.active && <Badge tone="good">Active</Badge>}
            {entry?.time !== undefined && <Timestamp time={entry.time} />}
          </>
        }
        about={entry && toSentence(entry.reason)}
      >
        {entry && !entry.active && <RollbackButton generation={number} status={status} />}
      </Head>
      <Await loaded={loaded}>
        {({ summary, changes }) =>
          changes.length > 0 ? (
            <Changes summary={summary} changes={changes} />
          ) : (
            <Empty icon="generations" title="No plugin changed">
              {number === 0
                ? "Every project starts here, with no plugins."
                : "It holds the same builds as the generation before it."}
            </Empty>
          )
        }
      </Await>
    </div>
  );
}
