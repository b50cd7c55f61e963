"""Thresholds of the default protocol. docs/reference/metrics.md has the formulas that use them, and further reasons.

Camera motion is in apparent radians (see `camera_motion`).
"""

from math import radians

# Camera motion
NOMINAL_DEPTH = 4.0  # scene depth that commanded motion assumes, in scene units
MIN_DETECTABLE_MOTION = radians(0.25)
MIN_READABLE_MOTION = radians(1.0)
MIN_AGREEMENT = 0.3  # direction agreement of the net motion, in [-1, 1]
JUMP_DISPLACEMENT_FRACTION, JUMP_MEAN_STEP_RATIO = 0.25, 5.0  # a step that exceeds both is a cut
MAX_REPEATED_FRAMES = 3
WINDOW_COUNT = 16  # windows per clip in which direction is measured
MAX_DEPTH_COMPENSATION = 4.0  # times the first scene depth; beyond this, translation is too uncertain to amplify
STALL_SPEED_FRACTION = 0.15  # of the segment's 75th-percentile speed

# Frame validity
MIN_CELL_CONTRAST = 1.5  # gray levels
FLAT_TEXTURE_RATIO, LOW_TEXTURE_RATIO = 0.1, 0.5  # textured cells, relative to the first frame
BLACK_LEVEL, BLACK_FRACTION = 16, 0.9
MAX_FADED_FRACTION = 0.05  # of all frames
MAX_LOST_FRACTION = 0.25  # of the second half of the clip
MIN_IGNORED_ROTATION = radians(10)

# Memory
MAX_REVISIT_GAP_FRACTION, MAX_REVISIT_GAP = 1 / 3, radians(9)
MAX_COMMANDED_GAP_FRACTION = 0.05

# Of the values below, WorldCompass and WorldExam specify only MIN_SUBJECT_DISPLACEMENT.

# Ground plane
MIN_GROUND_POINTS = 30  # fewer landmarks can be coplanar by chance
MIN_GROUND_FRACTION = 0.15  # of the landmarks below the camera
GROUND_THICKNESS = 0.12  # of the camera height; allows for grass and scale drift
DEFAULT_PITCH = radians(15)  # downward, if no ground is observed; between a level and an elevated camera

# Subject
MIN_SUBJECT_DISPLACEMENT = 0.005  # of the scene depth, as in WorldExam
MIN_SUBJECT_AREA_RATIO = 0.35  # of the recent mask area; a body that turns sideways keeps about half
MIN_GRADIENT_MAGNITUDE = 1.0  # gray levels per pixel; below this, quantization hides motion
MIN_GRADIENT_CONTRAST_RATIO = 0.025  # in dark frames, the minimum is this fraction of the frame's standard deviation
# Stricter in the first frame, so that a barely visible subject is unscored instead of counting as lost by the model.
FIRST_FRAME_GRADIENT_FACTOR = 2.0
SUBJECT_JUMP = 0.5  # subject heights per frame; about a sprint at 8 fps
SUBJECT_SWAY = 0.08  # subject heights; displacement of a standing body that shifts its weight
STATIONARY_MOTION_FRACTION = 0.3  # of the camera translation; apparent motion of a static object due to depth error
SUBJECT_DEPTH_UNCERTAINTY = 0.12  # of the subject's depth; change in apparent size due to posture
# Factors beyond the depth range at the subject's ground contact, because its center is at a different depth.
DEPTH_TOLERANCE, EXTERNAL_DEPTH_TOLERANCE = 1.3, 1.1
# A region whose motion relative to its background is below this fraction of its image motion may lie far behind
# the object that occludes its base, so it gets the wider depth tolerance.
MIN_RELATIVE_MOTION_FRACTION, BACKGROUND_DEPTH_TOLERANCE = 0.4, 4.0

# Terrain. Lengths are in heights of the first camera above the ground.
LEVEL_HEIGHT_TOLERANCE = 0.04  # head bobbing
LEVEL_SLOPE_TOLERANCE = radians(1)  # error in the gravity direction
# Ratios of measured to specified height that score 1 (the unit is accurate to about 25 %) and 0 (a third of the rise).
HEIGHT_RATIOS = 1.3, 3.0
MIN_FEATURE_HEIGHT = 0.15  # 1.5 stair steps for an eye-level camera
MIN_CROSSING_DISTANCE = 0.25  # about one stride
MAX_SLOPE = 2.0  # rise over run, steeper than any stairs; the excess lowers the shape score
# Fractions of total height variation that score 1 (gait and noise add a fifth) and 0 (no profile remains).
EXCESS_VARIATION_RANGE = 0.2, 0.8
