<?xml version="1.0"?>
<!-- ur_robot_driver's robot with a Robotiq 2F-85 and a frame `tcp` between its pads. -->
<robot xmlns:xacro="http://wiki.ros.org/xacro" name="ur5e_2f85">
  <xacro:include filename="$(find ur_robot_driver)/urdf/ur.urdf.xacro"/>
  <xacro:include filename="$(find robotiq_description)/urdf/ur_to_robotiq_adapter.urdf.xacro"/>
  <xacro:include filename="$(find robotiq_description)/urdf/robotiq_2f_85_macro.urdf.xacro"/>

  <xacro:ur_to_robotiq prefix="" parent="tool0" child="gripper_mount"/>
  <!-- The multiplier is a share of the gripper's full force, 235 N. -->
  <xacro:robotiq_gripper name="robotiq" prefix="" parent="gripper_mount" com_port="/dev/ttyUSB0"
      gripper_force_multiplier="0.2" use_fake_hardware="$(arg use_mock_hardware)">
    <origin xyz="0 0 0"/>
  </xacro:robotiq_gripper>

  <link name="tcp"/>
  <joint name="tcp_joint" type="fixed">
    <parent link="robotiq_85_base_link"/>
    <child link="tcp"/>
    <origin xyz="0 0 0.145"/>
  </joint>
</robot>
