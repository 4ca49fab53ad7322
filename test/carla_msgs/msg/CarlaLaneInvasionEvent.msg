std_msgs/Header header
int32[] crossed_lane_markings
