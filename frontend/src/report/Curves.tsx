import type { EffectCurve } from "../api/types";
import { Card } from "../ui/Card";
import { EffectChart } from "../views/feature/EffectChart";

export function Curves({ curves, unit }: { curves: EffectCurve[]; unit: string }) {
  if (curves.length === 0) return null;
  return (
    <Card
      title="How the strongest numbers move the prediction"
      subtitle="Each line is the change of the raw output from its mean. The band holds most cases, and the grey bars show which values are common"
    >
      <div class="small-charts">
        {curves.map((curve) => (
          <EffectChart key={curve.feature} curves={[curve]} unit={unit} height={180} />
        ))}
      </div>
    </Card>
  );
}
