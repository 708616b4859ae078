import type { JSX } from "preact";
import type { Change } from "../../../../app/service/proposals.ts";
import { toSentence } from "../format.ts";
import { Badge, type Parent } from "../ui/parts.tsx";
import { Point } from "./point.tsx";

/** A permission that a plugin gains, with its risk if it has one. `children` word it. */
export function AddedPermission({
  text,
  risks,
  children,
}: { text: string } & Pick<Change, "risks"> & Parent): JSX.Element {
  const risk = Object.hasOwn(risks, text) ? risks[text] : undefined;
  return (
    <Point tone={risk ? "bad" : "warn"} icon="plus" detail={risk && <p class="muted">{toSentence(risk)}</p>}>
      {children} {risk && <Badge tone="bad">Risky</Badge>}
    </Point>
  );
}

export const RiskyPairs = ({ riskyPairs }: Pick<Change, "riskyPairs">): JSX.Element => (
  <>
    {riskyPairs.map((text) => (
      <Point key={text} tone="bad" icon="warn">
        <span class="bad">{toSentence(text)}</span> <Badge tone="bad">Risky together</Badge>
      </Point>
    ))}
  </>
);

export function Permissions(change: Change): JSX.Element {
  const { permissionsAdded, permissionsRemoved, permissionsKept, risks, to } = change;
  const isSame = permissionsAdded.length + permissionsRemoved.length === 0;
  return (
    <>
      {isSame && <Point tone="good">{permissionsKept.length > 0 ? "No change" : "None"}</Point>}
      {permissionsAdded.map((text) => (
        <AddedPermission key={text} text={text} risks={risks}>
          <b>{toSentence(text)}</b> <Badge tone="warn">New</Badge>
        </AddedPermission>
      ))}
      {permissionsRemoved.map((text) => (
        <Point key={text} tone="good" icon="minus">
          <s>{toSentence(text)}</s> <Badge>Given up</Badge>
        </Point>
      ))}
      {permissionsKept.map((text) => (
        <Point key={text} tone="plain">
          {toSentence(text)} <span class="muted">as before</span>
        </Point>
      ))}
      {to !== null && <RiskyPairs {...change} />}
    </>
  );
}
