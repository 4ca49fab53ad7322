<?xml version="1.0"?>
<package format="3">
  <name>carla_msgs</name>
  <version>0.0.0</version>
  <description>For lanekeep's tests: messages that are the same on the wire as those of CARLA's bridge.</description>
  <maintainer email="maintainers@lanekeep.invalid">The lanekeep maintainers</maintainer>
  <license>Apache-2.0</license>
  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
