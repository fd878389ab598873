"""The largest principal stress that a point sees at the end of any step, or zero at rest."""

from romnet.compute.lanes import inlined, maximum, sqrt
from romnet.materials.tensors import Slots, contract, deviator, read, times, write
from romnet.quantities.quantity import Point, Quantity


class PeakPrincipalStress(Quantity):
    title, over_time, yardstick = "peak principal stress", True, "peak_principal_stress"

    @staticmethod
    @inlined
    def accumulate(point: Point, kept: Slots) -> None:
        """With r = sqrt(s:s / 6), the deviator s has the largest principal value r x, where x is
        the root of x^3 - 3 x = det(s / r) between 1 and 2.

        With d = sqrt(2 + det) that is (x - 1) sqrt(x + 2) = d, which has no double root, so three
        of Newton's steps reach it to rounding.
        """
        s = deviator(point.stress)
        r = sqrt(contract(s, s) * (1 / 6) + 1e-30)
        xx, yy, zz, xy, xz, yz = times(1 / r, s)
        det = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
        d = sqrt(maximum(2 + det, 0))
        x = 1 + 0.5 * d
        for _ in range(3):
            x -= 2 * ((x - 1) * (x + 2) - d * sqrt(x + 2)) / (3 * (x + 1))
        write(kept, 0, maximum(read(kept, 0), point.stress[0] - s[0] + r * x))
