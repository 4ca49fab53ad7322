"""Small maps whose right answers can be worked out on paper."""

from lanekeep.sim.opendrive import parse_opendrive
from lanekeep.sim.world import RoadWorld

LANE_M, SHOULDER_M = 3.5, 0.5


def _lane(number, kind, width, mark):
    return (
        f'<lane id="{number}" type="{kind}"><link><successor id="{number}"/></link>'
        f'<width sOffset="0" a="{width}" b="0" c="0" d="0"/>'
        f'<roadMark sOffset="0" type="{mark}" color="white" width="0.2"/></lane>'
    )


def one_road(length=400.0, shape="<line/>", loop=False, extra=""):
    """From the origin along x, with one lane and a shoulder each way."""
    link = '<link><successor elementType="road" elementId="1" contactPoint="start"/></link>' if loop else ""
    left, right = (
        _lane(sign, "driving", LANE_M, "solid") + _lane(2 * sign, "shoulder", SHOULDER_M, "none") for sign in (1, -1)
    )
    return (
        f'<OpenDRIVE><road id="1" junction="-1" length="{length}">{link}{extra}'
        f'<planView><geometry s="0" x="0" y="0" hdg="0" length="{length}">{shape}</geometry></planView>'
        f'<lanes><laneSection s="0"><right>{right}</right>'
        '<center><lane id="0" type="none"><roadMark sOffset="0" type="solid" color="yellow" width="0.2"/></lane>'
        f"</center><left>{left}</left></laneSection></lanes></road></OpenDRIVE>"
    )


def world_of(text):
    return RoadWorld(parse_opendrive(text, "test"))
