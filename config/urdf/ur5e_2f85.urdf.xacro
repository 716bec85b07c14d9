<?xml version="1.0"?>
<!-- ur_robot_driver's robot with a Robotiq 2F-85 and a frame `tcp` between its pads. -->
<robot xmlns:xacro="http://wiki.ros.org/xacro" name="ur5e_2f85">
  <xacro:include filename="$(find ur_robot_driver)/urdf/ur.urdf.xacro"/>
  <xacro:include filename="$(find robotiq_description)/urdf/robotiq_2f_85_macro.urdf.xacro"/>

  <!-- The macros for the coupling and the hardware differ between versions of robotiq_description,
       so this file states both itself. -->
  <link name="gripper_mount">
    <visual>
      <origin xyz="0 0 -0.0055"/>
      <geometry><cylinder radius="0.0375" length="0.011"/></geometry>
    </visual>
    <collision>
      <origin xyz="0 0 -0.0055"/>
      <geometry><cylinder radius="0.0375" length="0.011"/></geometry>
    </collision>
  </link>
  <joint name="gripper_mount_joint" type="fixed">
    <parent link="tool0"/>
    <child link="gripper_mount"/>
    <origin xyz="0 0 0.011"/>
  </joint>
  <xacro:robotiq_gripper name="robotiq" prefix="" parent="gripper_mount" include_ros2_control="false">
    <origin xyz="0 0 0"/>
  </xacro:robotiq_gripper>

  <ros2_control name="robotiq" type="system">
    <hardware>
      <xacro:if value="$(arg use_mock_hardware)">
        <plugin>mock_components/GenericSystem</plugin>
      </xacro:if>
      <xacro:unless value="$(arg use_mock_hardware)">
        <plugin>robotiq_driver/RobotiqGripperHardwareInterface</plugin>
        <param name="COM_port">/dev/ttyUSB0</param>
        <param name="gripper_closed_position">0.7929</param>
        <!-- A share of the gripper's full force, 235 N. -->
        <param name="gripper_force_multiplier">0.2</param>
      </xacro:unless>
    </hardware>
    <joint name="robotiq_85_left_knuckle_joint">
      <command_interface name="position"/>
      <state_interface name="position"><param name="initial_value">0</param></state_interface>
      <state_interface name="velocity"/>
    </joint>
  </ros2_control>

  <link name="tcp"/>
  <joint name="tcp_joint" type="fixed">
    <parent link="robotiq_85_base_link"/>
    <child link="tcp"/>
    <origin xyz="0 0 0.145"/>
  </joint>
</robot>
